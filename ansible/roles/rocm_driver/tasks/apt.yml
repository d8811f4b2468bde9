---
- name: Install the headers of the running kernel
  when: rocm_accept_driver != 'in-tree'
  ansible.builtin.apt:
    name: linux-headers-{{ ansible_facts.kernel }}
    fail_on_autoremove: true
    lock_timeout: "{{ rocm_accept_lock_timeout }}"

# Ubuntu's cloud kernels keep amdgpu and what it needs in a second package, which other kernels do not have. Debian
# keeps the firmware in a component that a site may not have enabled.
- name: Install the kernel's graphics modules and firmware
  ansible.builtin.apt:
    name: "{{ item }}"
    fail_on_autoremove: true
    lock_timeout: "{{ rocm_accept_lock_timeout }}"
  loop: >-
    {{ (['linux-modules-extra-' ~ ansible_facts.kernel] if ubuntu else [])
       + (['linux-firmware' if ubuntu else 'firmware-amd-graphics'] if rocm_accept_driver == 'in-tree' else []) }}
  vars:
    ubuntu: "{{ ansible_facts.distribution == 'Ubuntu' }}"
  register: rocm_driver_extra
  failed_when: rocm_driver_extra is failed and rocm_driver_extra.msg is not search('No package matching|no available')

- name: Remove the old driver
  when: rocm_accept_driver_gone | length > 0
  ansible.builtin.apt:
    name: "{{ rocm_accept_driver_gone + rocm_accept_driver_gone | map('regex_replace', '$', '-firmware') }}"
    state: absent
    lock_timeout: "{{ rocm_accept_lock_timeout }}"

- name: Install driver {{ rocm_accept_driver }}
  when: rocm_accept_driver_missing
  ansible.builtin.apt:
    name: "{{ rocm_driver_packages }}"
    fail_on_autoremove: true
    lock_timeout: "{{ rocm_accept_lock_timeout }}"

# apt counts a package whose build has failed as installed. This fails with the reason, if there still is one.
- name: Finish building the driver
  when: rocm_accept_driver_missing and rocm_accept_driver_kept | length > 0
  ansible.builtin.command: dpkg --force-confdef --force-confold --configure --pending
  environment:
    DEBIAN_FRONTEND: noninteractive
  changed_when: true
