#!/bin/sh
set -e
if [ "$1" = configure ] && ! getent passwd spillway >/dev/null; then
  useradd --system --user-group --home-dir /var/lib/spillway --shell /usr/sbin/nologin spillway
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart spillway.service
fi
