# Prints the kernel's messages of one boot (first argument) from a moment on (second, in seconds since 1970).
# The first line says whether the journal reaches back that far, and whether that boot is still the present one.

journal() { journalctl -q -o short-monotonic _TRANSPORT=kernel "_BOOT_ID=$boot" "$@" 2>/dev/null; }

boot=$1
if [ -n "$(journal --until "@$2" -n 1)" ]; then reach=covered; else reach=uncovered; fi
if [ "$(tr -d '\n-' <proc/sys/kernel/random/boot_id)" = "$boot" ]; then age=same-boot; else age=rebooted; fi
if [ "$reach$age" = uncoveredsame-boot ] && [ -n "$3" ] && dmesg 2>/dev/null | grep -qxF -e "$3"; then
    echo "covered $age"
    dmesg | last=$3 awk 'seen; $0 == ENVIRON["last"] { seen = 1 }'
else
    echo "$reach $age"
    journal --since "@$2"
fi
