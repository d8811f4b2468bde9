# Prints the kernel's messages of one boot (first argument) from a moment on (second, in seconds since 1970).
# The first line says whether the journal reaches back that far, and how that boot ended.

journal() { journalctl -q -o short-monotonic _TRANSPORT=kernel "_BOOT_ID=$boot" "$@" 2>/dev/null; }

boot=$1
# With -n in place of head, systemd 252 looks only at the newest entry.
if [ -n "$(journal --until "@$2" | head -n 1)" ]; then reach=covered; else reach=uncovered; fi
if [ "$(tr -d '\n-' <proc/sys/kernel/random/boot_id)" = "$boot" ]; then
    age=same-boot
elif journalctl -q -o cat -n 20 "_BOOT_ID=$boot" 2>/dev/null | grep -qx 'Journal stopped'; then
    age=shut-down
else
    age=halted
fi
if [ "$reach$age" = uncoveredsame-boot ] && [ -n "$3" ] && dmesg 2>/dev/null | grep -qxF -e "$3"; then
    echo "covered $age"
    dmesg | last=$3 awk 'seen; $0 == ENVIRON["last"] { seen = 1 }'
else
    echo "$reach $age"
    journal --since "@$2"
fi
