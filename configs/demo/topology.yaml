# Checksums and compresses a folder of files. `tools/dev demo` runs it.
# One file's child trickles output for ever and another's is killed; neither holds up the rest.

streams:
  files: {format: text}
  checksums: {format: text}

routes:
  archive:
    from: files
    to: checksums
    exec: [./archive.sh, "{{path:}}"]
    timeout: 1500ms
    kill_grace: 500ms
    retry: {max_attempts: 5, max_age: 4s, backoff: 200ms}
