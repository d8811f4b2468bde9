---
- name: Provide Docker
  when: rocm_accept_docker | bool and rocm_accept_state.docker in ['absent', 'stopped']
  block:
    # Debian 13 has the client in a package of its own, which docker.io recommends.
    - name: Install Docker with apt
      when: rocm_accept_state.docker == 'absent' and rocm_accept_family == 'apt'
      ansible.builtin.apt:
        name: docker.io
        install_recommends: true
        fail_on_autoremove: true
        lock_timeout: "{{ rocm_accept_lock_timeout }}"

    - name: Install Docker from its makers, since the RHEL family has none
      when: rocm_accept_state.docker == 'absent' and rocm_accept_family == 'rpm'
      ansible.builtin.include_tasks: rpm.yml

    - name: Start Docker
      ansible.builtin.service:
        name: docker
        state: started
        enabled: true
