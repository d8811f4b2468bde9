---
- name: Install the driver
  when: rocm_accept_driver != ''
  vars:
    rocm_driver_packages: >-
      {{ rocm_accept_table.layouts[
           rocm_accept_table.drivers[rocm_accept_driver.split('.')[:2] | join('.')].layout | default('amdgpu')].packages }}
  block:
    # Written first, so that an interruption cannot leave a changed driver that passes for the loaded one.
    - name: Note that the loaded driver is being replaced
      when: "'loaded' in rocm_accept_state and (rocm_accept_driver_missing or rocm_accept_driver_gone | length > 0)"
      ansible.builtin.file:
        path: /run/rocm-accept/reboot-needed
        state: directory
        mode: "0755"

    - name: Install the packages
      ansible.builtin.include_tasks: "{{ rocm_accept_family }}.yml"

    - name: Read what is installed
      ansible.builtin.include_role:
        name: rocm_accept
        tasks_from: look.yml

    - name: Check that the driver is the one asked for
      ansible.builtin.assert:
        that: not rocm_accept_driver_missing and rocm_accept_driver_gone | length == 0
        quiet: true
        fail_msg: >-
          Driver {{ rocm_accept_driver }} was asked for, but the repository gave
          {{ rocm_accept_driver_installed | map(attribute=3) | join(', ') }}.

    # A kernel that came after the package, without its headers, has no module of its own.
    - name: Build the driver for the running kernel
      when:
        - rocm_accept_driver != 'in-tree'
        - (rocm_accept_state.stored_module | default('')).split('.')[:3] != rocm_accept_state.packaged_module.split('.')
      ansible.builtin.command:
        argv: [dkms, autoinstall, --kernelver, "{{ ansible_facts.kernel }}"]
      changed_when: true

    - name: Load the driver
      when: "'loaded' not in rocm_accept_state"
      ansible.builtin.command: modprobe amdgpu
      changed_when: true
