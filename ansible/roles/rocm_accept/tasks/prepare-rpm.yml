---
- name: Install the prerequisites
  ansible.builtin.dnf:
    name: [ca-certificates, gnupg2, dnf-plugins-core]
    lock_timeout: "{{ rocm_accept_lock_timeout }}"

- name: List the enabled repositories
  ansible.builtin.command: dnf repolist --enabled
  register: rocm_accept_enabled
  changed_when: false
  check_mode: false

# DKMS and some of ROCm's dependencies come from EPEL, which needs CodeReady Builder.
- name: Enable EPEL and CodeReady Builder
  when: rocm_accept_fetched | length > 0 or rocm_accept_rocm == 'distribution'
  block:
    - name: Enable EPEL
      when: rocm_accept_enabled.stdout is not search('epel', ignorecase=true)
      ansible.builtin.include_tasks: epel.yml

    - name: Enable CodeReady Builder
      when: rocm_accept_enabled.stdout is not search('crb|codeready|powertools', ignorecase=true)
      ansible.builtin.command: /usr/bin/crb enable
      changed_when: true
