---
- name: Write the source for the trial
  ansible.builtin.template:
    src: source.list.j2
    dest: "{{ rocm_repository_corner }}/source.list"
    mode: "0644"

- name: Check the signature and the packages of {{ rocm_repository_component ~ ' ' ~ rocm_repository_release }}
  ansible.builtin.command:
    argv: "{{ item + options }}"
  loop:
    - [apt-get, update, -o, "APT::Update::Error-Mode=any"]
    - "{{ ['apt-get', 'download', '--print-uris'] + rocm_repository_packages }}"
  vars:
    options:
      - --option=Dir::Etc::SourceList={{ rocm_repository_corner }}/source.list
      - --option=Dir::Etc::SourceParts=/dev/null
      - --option=Dir::Etc::PreferencesParts=/dev/null
      - --option=Dir::State::Lists={{ rocm_repository_corner }}/lists
      - --option=Dir::State::Status=/dev/null
      - --option=Dir::Cache::PkgCache=
      - --option=Dir::Cache::SrcPkgCache=
  register: rocm_repository_answer
  loop_control:
    break_when: rocm_repository_answer is failed
  changed_when: false
