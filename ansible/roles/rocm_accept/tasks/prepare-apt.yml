---
# Neither may stop the play: what cannot be finished, such as a driver that does not build, may be about to be replaced.
- name: Finish an interrupted installation
  when: "'interrupted' in rocm_accept_state"
  ansible.builtin.command:
    argv: "{{ item }}"
  loop:
    - [dpkg, --force-confdef, --force-confold, --configure, --pending]
    - [apt-get, install, --fix-broken, --no-remove, --yes, -o, "DPkg::Lock::Timeout={{ rocm_accept_lock_timeout }}"]
  environment:
    DEBIAN_FRONTEND: noninteractive
  changed_when: true
  failed_when: false

- name: Read what the repair left
  when: "'interrupted' in rocm_accept_state"
  ansible.builtin.include_tasks: look.yml

# Somebody else's dead source must not stop the play either. A package that cannot be had fails where it is installed.
- name: Refresh the package lists
  ansible.builtin.command: apt-get update # noqa: command-instead-of-module
  changed_when: false
  failed_when: false

- name: Install the prerequisites
  when: rocm_accept_fetched | length > 0
  ansible.builtin.apt:
    name: [ca-certificates, gpg]
    install_recommends: false
    fail_on_autoremove: true
    lock_timeout: "{{ rocm_accept_lock_timeout }}"
