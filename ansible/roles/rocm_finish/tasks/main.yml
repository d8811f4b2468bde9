---
- name: Read what the host has now
  ansible.builtin.include_role:
    name: rocm_accept
    tasks_from: look.yml

# A play that was asked for less than the interrupted one has not finished it.
- name: Note that the work is finished
  when:
    - "'unfinished' in rocm_accept_state"
    - rocm_accept_driver != '' or (rocm_accept_state.unfinished | from_json).driver == ''
    - rocm_accept_rocm != '' or (rocm_accept_state.unfinished | from_json).rocm == ''
  ansible.builtin.file:
    path: /var/lib/rocm-accept
    state: absent

- name: Start the installed driver
  when: "'reboot_needed' in rocm_accept_state"
  vars:
    rocm_finish_may_reboot: "{{ rocm_accept_reboot | bool and ansible_connection is not search('local$') }}"
  block:
    - name: Say that a reboot is needed
      when: not rocm_finish_may_reboot
      ansible.builtin.debug:
        msg: The installed driver is not the loaded one. Reboot this host before testing it.

    - name: Guard running work
      when: rocm_finish_may_reboot
      ansible.builtin.include_role:
        name: rocm_accept
        tasks_from: idle.yml

    - name: Reboot, and wait for the host
      when: rocm_finish_may_reboot
      ansible.builtin.reboot:
        msg: rocm-accept is rebooting this host to load the installed GPU driver
        reboot_timeout: "{{ rocm_accept_reboot_timeout }}"

    # Some sites keep amdgpu from loading at boot.
    - name: Load the driver after the reboot
      when: rocm_finish_may_reboot
      ansible.builtin.command:
        cmd: modprobe amdgpu
        creates: /sys/module/amdgpu
