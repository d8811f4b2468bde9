---
- name: Let the users in
  vars:
    rocm_access_members: "{{ dict(rocm_accept_lines | selectattr(0, 'eq', 'group') | map('reject', 'eq', 'group') | map('list')) }}"
    rocm_access_missing: >-
      {%- set missing = [] -%}
      {%- for user, group in rocm_accept_users | product(rocm_accept_groups) -%}
        {%- if user not in (rocm_access_members[group] | default('')).split(',') -%}
          {%- set _ = missing.append({'user': user, 'group': group}) -%}
        {%- endif -%}
      {%- endfor -%}
      {{ missing }}
  block:
    - name: Make sure that the groups exist
      ansible.builtin.group:
        name: "{{ item }}"
        system: true
      loop: "{{ rocm_access_missing | map(attribute='group') | unique }}"

    # The user module would make a misspelt account, and cannot change one from a directory service.
    - name: Add the users to the groups
      ansible.builtin.command:
        argv: [gpasswd, --add, "{{ item.user }}", "{{ item.group }}"]
        expand_argument_vars: false
      loop: "{{ rocm_access_missing }}"
      changed_when: true
