---
- name: Add a repository
  vars:
    rocm_repository_key_file: "{{ rocm_repository_key_folder }}/{{ rocm_repository_this.key_name }}"
  block:
    - name: Recall the addresses
      ansible.builtin.set_fact:
        rocm_repository_this: "{{ rocm_repository_chosen[rocm_repository_component] }}"

    - name: Install the signing key for {{ rocm_repository_component }}
      ansible.builtin.command:
        argv:
          - install
          - -D
          - --mode=0644
          - "{{ rocm_repository_trial }}/{{ rocm_repository_component }}/key.asc"
          - "{{ rocm_repository_key_file }}"
      changed_when: true

    - name: Add the repository and its pin for {{ rocm_repository_component ~ ' ' ~ rocm_repository_release }}
      ansible.builtin.template:
        src: "{{ item.src }}"
        dest: "{{ item.dest | format(rocm_repository_component) }}"
        mode: "0644"
      loop: "{{ files[rocm_accept_family] }}"
      vars:
        files:
          apt:
            - {src: source.list.j2, dest: /etc/apt/sources.list.d/rocm-accept-%s.list}
            - {src: preferences.j2, dest: /etc/apt/preferences.d/rocm-accept-%s}
          rpm:
            - {src: source.repo.j2, dest: /etc/yum.repos.d/rocm-accept-%s.repo}
