---
- name: Add Docker's repository
  when: rocm_accept_enabled.stdout is not search('docker', ignorecase=true)
  vars:
    address: "{{ rocm_accept_mirrors['https://download.docker.com'] | default('https://download.docker.com') }}"
  block:
    - name: Install Docker's signing key
      ansible.builtin.rpm_key:
        key: "{{ address.rstrip('/') }}/linux/rhel/gpg"
        fingerprint: 060A 61C5 1B55 8A7F 742B 77AA C52F EB6B 621E 9F35

    - name: Write Docker's source
      ansible.builtin.yum_repository:
        name: rocm-accept-docker
        description: Docker CE
        baseurl: "{{ address.rstrip('/') }}/linux/rhel/{{ ansible_facts.distribution_major_version }}/$basearch/stable"
        gpgcheck: true

- name: Install Docker with dnf
  ansible.builtin.dnf:
    name: [docker-ce, docker-ce-cli, containerd.io]
    lock_timeout: "{{ rocm_accept_lock_timeout }}"
