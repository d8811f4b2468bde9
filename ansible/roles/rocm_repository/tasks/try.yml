---
- name: Check that there are packages for this system
  ansible.builtin.assert:
    that: rocm_repository_layout[rocm_accept_family] | default([]) | length > 0
    quiet: true
    fail_msg: The releases table has no {{ rocm_accept_family }} repository for {{ rocm_repository_asked }}.

# Worked out once, and kept under the component's name for add.yml.
- name: Work out the addresses
  ansible.builtin.set_fact:
    rocm_repository_chosen: "{{ rocm_repository_chosen | default({}) | combine({rocm_repository_component: chosen}) }}"
    rocm_repository_this: "{{ chosen }}"
  vars:
    resolved: "{{ rocm_repository_resolved }}"
    site_signed: "{{ rocm_accept_mirror_key | length > 0 and resolved[1].mirrored }}"
    # apt refuses one address under two keys, so an address that another file has is not repeated.
    taken: >-
      {{ rocm_accept_sources | rejectattr(2, 'in', rocm_accept_rival_sources) | map(attribute=3) | list
         + ([] if rocm_repository_is_driver else rocm_repository_chosen.driver.addresses | default([])) }}
    chosen:
      addresses: "{{ resolved[1:] | map(attribute='url') | reject('in', taken) }}"
      suite: "{{ rocm_repository_suite }}"
      key_name: "rocm-accept-{{ 'mirror' if site_signed else rocm_repository_layout.key }}.asc"
      key_url: "{{ rocm_accept_mirror_key.url if site_signed else resolved[0].url }}"
      fingerprint: >-
        {{ (rocm_accept_mirror_key if site_signed else rocm_repository_amd_key).fingerprint
           | default('') | replace(' ', '') | upper }}

- name: Make a corner for the trial
  ansible.builtin.file:
    path: "{{ rocm_repository_trial }}/{{ rocm_repository_component }}/lists/partial"
    state: directory
    mode: "0755"

- name: Fetch the signing key for {{ rocm_repository_component }}
  ansible.builtin.get_url:
    url: "{{ rocm_repository_this.key_url }}"
    dest: "{{ rocm_repository_trial }}/{{ rocm_repository_component }}/fetched.key"
    force: true
    timeout: 60
    mode: "0644"

- name: Read the key
  ansible.builtin.command:
    argv: "{{ ['gpg', '--batch', '--no-permission-warning', '--no-autostart', '--homedir', '.'] + item }}"
    chdir: "{{ rocm_repository_trial }}/{{ rocm_repository_component }}"
  loop:
    - [--with-colons, --show-keys, fetched.key]
    - [--yes, --armor, --output, key.asc, --import-options, import-export, --import, fetched.key]
  register: rocm_repository_read
  changed_when: false

# The package manager would trust every key in the file, so there must be no other.
- name: Check the key's fingerprint
  ansible.builtin.assert:
    that: rocm_repository_this.fingerprint == '' or found | unique == [rocm_repository_this.fingerprint]
    quiet: true
    fail_msg: >-
      The key at {{ rocm_repository_this.key_url }} has the fingerprint {{ found | join(' and ') }}, not
      {{ rocm_repository_this.fingerprint }}. The repository was not added. If the key has really changed, give the
      new fingerprint in the settings.
  vars:
    found: "{{ rocm_repository_read.results[0].stdout | regex_findall('(?m)^pub:.*\\n(?:rvk:.*\\n)*fpr:+([0-9A-F]+):') }}"

- name: Ask the repository for the packages
  ansible.builtin.include_tasks: "try-{{ rocm_accept_family }}.yml"
  vars:
    rocm_repository_corner: "{{ rocm_repository_trial }}/{{ rocm_repository_component }}"
    rocm_repository_key_file: "{{ rocm_repository_corner }}/key.asc"
