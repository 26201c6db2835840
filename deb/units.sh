PROGRAM=/usr/lib/podwright/bin/podwright

has_systemd() { [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; }

# Whether the unit starts this package's program, also through a link. Another podwright may be installed elsewhere.
is_ours() {
  path=$(systemctl show --property=ExecStart --value "$1" | sed -n 's/^{ path=\([^ ]*\) .*/\1/p')
  [ -n "$path" ] && [ "$(readlink -f "$path")" = $PROGRAM ]
}
