---
- name: Read what is installed
  ansible.builtin.include_role:
    name: rocm_accept
    tasks_from: look.yml

# apt counts a package whose own script has failed as installed. This fails with the reason, if there still is one.
- name: Finish configuring ROCm
  when: "'interrupted' in rocm_accept_state"
  ansible.builtin.command: dpkg --force-confdef --force-confold --configure --pending
  environment:
    DEBIAN_FRONTEND: noninteractive
  changed_when: true

- name: Check that ROCm is the one asked for
  ansible.builtin.assert:
    that: rocm_accept_rocm_kept | length > 0 and rocm_accept_rocm_gone | length == 0 and 'miopen' in rocm_accept_state
    quiet: true
    fail_msg: >-
      ROCm {{ rocm_accept_rocm }} with MIOpen was asked for, but the repository gave
      {{ rocm_accept_rocm_installed | map(attribute=3) | unique | join(', ') }},
      {{ 'with' if 'miopen' in rocm_accept_state else 'without' }} MIOpen.

- name: Show ROCm to the linker and to login shells
  ansible.builtin.copy:
    dest: "{{ item.dest }}"
    content: "# Written by rocm-accept.\n{{ item.content }}"
    mode: "0644"
  loop:
    - {dest: /etc/ld.so.conf.d/rocm-accept.conf, content: "{{ home }}/lib\n{{ home }}/lib64\n"}
    - {dest: /etc/profile.d/rocm-accept.sh, content: "export PATH=\"$PATH:{{ home }}/bin\"\n"}
  vars:
    home: "{{ rocm_accept_rocm_layout.home | default('/opt/rocm') | replace('{series}', rocm_accept_rocm_series) }}"
  register: rocm_userspace_paths

- name: Update the linker's cache
  when: rocm_userspace_paths is changed or 'unfinished' in rocm_accept_state
  ansible.builtin.command: ldconfig
  changed_when: true
