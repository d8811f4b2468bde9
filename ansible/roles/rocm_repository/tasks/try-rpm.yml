---
- name: Write the source for the trial
  ansible.builtin.template:
    src: source.repo.j2
    dest: "{{ rocm_repository_corner }}/source.repo"
    mode: "0644"

- name: Check the packages of {{ rocm_repository_component ~ ' ' ~ rocm_repository_release }}
  ansible.builtin.command:
    argv:
      - dnf
      - --setopt=reposdir={{ rocm_repository_corner }}
      - --setopt=cachedir={{ rocm_repository_corner }}/lists
      - --disableplugin=*
      - --refresh
      - repoquery
      - "{{ item }}"
  loop: "{{ rocm_repository_packages }}"
  register: rocm_repository_answer
  changed_when: false
  failed_when: rocm_repository_answer.rc != 0 or item not in rocm_repository_answer.stdout
