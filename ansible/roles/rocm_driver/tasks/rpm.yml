---
- name: Install the headers, modules and firmware of the running kernel
  ansible.builtin.dnf:
    name: >-
      {{ ['kernel-modules-' ~ ansible_facts.kernel, 'linux-firmware'] if rocm_accept_driver == 'in-tree'
         else ['kernel-headers', 'kernel-devel-' ~ ansible_facts.kernel] }}
    lock_timeout: "{{ rocm_accept_lock_timeout }}"

- name: Remove the old driver
  when: rocm_accept_driver_gone | length > 0
  ansible.builtin.dnf:
    name: "{{ rocm_accept_driver_gone + rocm_accept_driver_gone | map('regex_replace', '$', '-firmware') }}"
    state: absent
    lock_timeout: "{{ rocm_accept_lock_timeout }}"

- name: Install driver {{ rocm_accept_driver }}
  when: rocm_accept_driver_missing
  ansible.builtin.dnf:
    name: "{{ rocm_driver_packages }}"
    update_cache: true
    lock_timeout: "{{ rocm_accept_lock_timeout }}"
