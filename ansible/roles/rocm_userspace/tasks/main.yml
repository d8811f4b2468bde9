---
- name: Install ROCm
  when: rocm_accept_rocm != ''
  vars:
    rocm_userspace_packages: >-
      {{ rocm_accept_table.systems[rocm_accept_system].packages | default([]) if rocm_accept_rocm == 'distribution'
         else rocm_accept_rocm_packages }}
  block:
    - name: Check that the distribution has ROCm
      ansible.builtin.assert:
        that: rocm_userspace_packages | length > 0
        quiet: true
        fail_msg: The releases table lists no ROCm packages of {{ rocm_accept_system }}'s own.

    - name: Remove the old ROCm
      when: rocm_accept_rocm_gone | length > 0
      ansible.builtin.package:
        name: "{{ rocm_accept_rocm_gone }}"
        state: absent
        lock_timeout: "{{ rocm_accept_lock_timeout }}"

    # Two releases can have a package of one name, version and size, and apt would install the old one's download.
    - name: Drop the downloads of the old ROCm
      when: rocm_accept_family == 'apt' and rocm_accept_rocm_gone | length > 0
      ansible.builtin.apt:
        clean: true

    - name: Install with apt the packages of ROCm {{ rocm_accept_rocm }}
      when: rocm_accept_family == 'apt' and ('rocm' in rocm_accept_fetched or rocm_accept_rocm == 'distribution')
      ansible.builtin.apt:
        name: "{{ rocm_userspace_packages }}"
        install_recommends: "{{ false if rocm_accept_rocm == 'distribution' else omit }}"
        fail_on_autoremove: true
        lock_timeout: "{{ rocm_accept_lock_timeout }}"

    - name: Install with dnf the packages of ROCm {{ rocm_accept_rocm }}
      when: rocm_accept_family == 'rpm' and ('rocm' in rocm_accept_fetched or rocm_accept_rocm == 'distribution')
      ansible.builtin.dnf:
        name: "{{ rocm_userspace_packages }}"
        update_cache: true
        lock_timeout: "{{ rocm_accept_lock_timeout }}"

    - name: Make AMD's build usable
      when: rocm_accept_rocm != 'distribution'
      ansible.builtin.include_tasks: paths.yml
