---
# Every repository is tried in a corner before the first is added, so a wrong key or release changes nothing.
- name: Try the repositories
  ansible.builtin.include_tasks: try.yml
  loop: "{{ rocm_accept_fetched }}"
  loop_control:
    loop_var: rocm_repository_component

- name: Note that work has begun
  when: (rocm_accept_fetched + rocm_accept_driver_gone + rocm_accept_rocm_gone) | length > 0
    or (rocm_accept_rocm == 'distribution' and not rocm_accept_rocm_kept)
  block:
    - name: Make the folder for the note
      when: rocm_accept_fetched | length == 0
      ansible.builtin.file:
        path: /var/lib/rocm-accept
        state: directory
        mode: "0755"

    - name: Note what is being installed
      ansible.builtin.copy:
        dest: /var/lib/rocm-accept/unfinished
        content: "{{ {'driver': rocm_accept_driver, 'rocm': rocm_accept_rocm} | to_json }}\n"
        mode: "0644"

- name: Set aside other sources of AMD's packages
  ansible.builtin.command:
    argv: [mv, --backup=numbered, --, "{{ item }}", "{{ item }}.disabled"]
    removes: "{{ item }}"
  loop: "{{ rocm_accept_rival_sources }}"

- name: Add the repositories
  ansible.builtin.include_tasks: add.yml
  loop: "{{ rocm_accept_fetched }}"
  loop_control:
    loop_var: rocm_repository_component

- name: Remove the repositories that are no longer wanted
  ansible.builtin.file:
    path: "{{ item[1] | format(item[0]) }}"
    state: absent
  loop: >-
    {{ ((['driver'] if rocm_accept_driver == 'in-tree' else []) + (['rocm'] if rocm_accept_rocm == 'distribution' else []))
       | product(['/etc/apt/sources.list.d/rocm-accept-%s.list', '/etc/apt/preferences.d/rocm-accept-%s']
                 if rocm_accept_family == 'apt' else ['/etc/yum.repos.d/rocm-accept-%s.repo']) }}

- name: Read the new repositories
  when: rocm_accept_family == 'apt' and rocm_accept_fetched | length > 0
  ansible.builtin.command: apt-get update # noqa: command-instead-of-module
  changed_when: false
  failed_when: false
