---
# A fact, since a variable would be merged again at each of its many uses.
- name: Lay the site's rows over the releases table
  ansible.builtin.set_fact:
    rocm_accept_table: "{{ rocm_accept_built_in | combine(rocm_accept_releases, recursive=true) }}"

- name: Check the variables
  ansible.builtin.assert:
    that:
      - rocm_accept_driver is string and rocm_accept_driver is match('(|in-tree|[0-9]+([.][0-9]+){1,2})$')
      - rocm_accept_rocm is string and rocm_accept_rocm is match('(|distribution|[0-9]+([.][0-9]+){1,2})$')
      - rocm_accept_rocm in ['', 'distribution'] or rocm_accept_rocm_series in rocm_accept_table.rocm
    quiet: true
    fail_msg: >-
      rocm_accept_driver and rocm_accept_rocm must be versions in quotes, such as "6.10", and ROCm needs a row in the
      releases table or in rocm_accept_releases.

- name: Identify the system
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", distribution, platform, pkg_mgr, service_mgr]

- name: Read what the host has
  ansible.builtin.import_tasks: look.yml

- name: Check that this is the host that was surveyed
  ansible.builtin.assert:
    that: rocm_accept_node in ['', rocm_accept_state.node]
    quiet: true
    fail_msg: Ansible reached {{ rocm_accept_state.node }}, but the plan was made for {{ rocm_accept_node }}.

- name: Check the system
  ansible.builtin.assert:
    that: ansible_facts.os_family in ['Debian', 'RedHat']
    quiet: true
    fail_msg: These roles know Ubuntu, Debian and the RHEL family, not {{ ansible_facts.distribution }}.

- name: Decide what must be fetched from AMD or a mirror
  ansible.builtin.set_fact:
    rocm_accept_fetched: >-
      {{ (['driver'] if rocm_accept_driver_missing else []) + (['rocm'] if rocm_accept_rocm_missing else []) }}

- name: Guard what would be removed
  when: (rocm_accept_driver_gone + rocm_accept_rocm_gone + rocm_accept_rival_sources) | length > 0
  ansible.builtin.assert:
    that: rocm_accept_replace | bool
    quiet: true
    fail_msg: >-
      This would remove {{ (rocm_accept_driver_gone + rocm_accept_rocm_gone + rocm_accept_rival_sources) | join(', ') }}.
      Set rocm_accept_replace to allow it.

- name: Guard running work
  when: rocm_accept_driver_missing or (rocm_accept_driver_gone + rocm_accept_rocm_gone) | length > 0
  ansible.builtin.import_tasks: idle.yml

- name: Prepare the package manager
  ansible.builtin.include_tasks: "prepare-{{ rocm_accept_family }}.yml"
  when: rocm_accept_driver != '' or rocm_accept_rocm != '' or (rocm_accept_docker | bool and rocm_accept_state.docker == 'absent')
