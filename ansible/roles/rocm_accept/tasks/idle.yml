---
- name: Check that the GPUs are idle
  ansible.builtin.assert:
    that: "'gpu_user' not in rocm_accept_state"
    quiet: true
    fail_msg: >-
      The GPUs are in use by process
      {{ rocm_accept_lines | selectattr(0, 'eq', 'gpu_user') | map(attribute=1) | join(', ') }}.
      Let that work end, or drain the host, and try again.
