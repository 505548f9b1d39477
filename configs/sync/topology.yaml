# Mirrors each file that another program names in changes.log, with rclone.
#
#   export SOURCE=/srv/files            # or a remote, such as s3:bucket
#   echo 'photos/cat.jpg' >> changes.log
#   spillway run topology.yaml --until-idle

streams:
  changes: {format: text, follow: changes.log}

routes:
  mirror:
    from: changes
    env: {SOURCE: "${SOURCE}"}
    exec: [sh, -c, 'exec rclone copyto --retries 1 -- "$SOURCE/$1" "mirror/$1"', --, "{{path:}}"]
    exit_codes: {rejected: [3, 4]}   # rclone found no such folder or file, so a retry is no use.
    timeout: 30m                     # However slowly the bytes trickle in.
    retry: {max_age: 2h}
