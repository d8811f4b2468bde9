---
- name: Look at the host
  ansible.builtin.command:
    argv: [sh, -s]
    stdin: "{{ lookup('ansible.builtin.file', 'state.sh') }}"
  register: rocm_accept_seen
  changed_when: false
  check_mode: false
