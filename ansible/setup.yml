---
# The variables are described in roles/rocm_accept/defaults/main.yml. For example:
#   ansible-playbook -i inventory setup.yml -e rocm_accept_driver=30.30.4 -e rocm_accept_rocm=7.2.4
- name: Make AMD GPU hosts ready
  hosts: "{{ rocm_accept_hosts | default('all') }}"
  become: true
  gather_facts: false
  pre_tasks:
    - name: Make sure that the host has Python
      ansible.builtin.raw: >-
        command -v python3
        || { apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y python3 python3-apt; }
        || dnf install -y python3
      register: rocm_accept_python
      changed_when: rocm_accept_python.stdout_lines | select | list | length > 1
  roles:
    - rocm_repository
    - rocm_driver
    - rocm_userspace
    - rocm_docker
    - rocm_access
    - rocm_finish
