# Two ways to the kernel's log. Where dmesg is restricted, members of adm or systemd-journal still have the journal.

choose_kernel_log() {
    if dmesg >/dev/null 2>&1; then
        kernel_log_source=dmesg
    elif [ -n "$(journalctl -k -q -n 1 2>/dev/null)" ]; then
        kernel_log_source=journal
    else
        kernel_log_source=none
    fi
}

kernel_log() {
    case $kernel_log_source in
    dmesg) dmesg ;;
    journal) journalctl -k -q -o short-monotonic -n 5000 ;;
    *) false ;;
    esac 2>/dev/null </dev/null
}
