---
# RHEL itself does not carry the package, and where it comes from is the site's choice.
- name: Install epel-release
  ansible.builtin.dnf:
    name: >-
      {{ 'oracle-epel-release-el' ~ ansible_facts.distribution_major_version
         if ansible_facts.distribution == 'OracleLinux' else 'epel-release' }}
  register: rocm_accept_epel
  ignore_errors: true

- name: Check that EPEL is enabled
  ansible.builtin.assert:
    that: rocm_accept_epel is succeeded
    quiet: true
    fail_msg: ROCm needs EPEL, and no enabled repository has epel-release. Enable EPEL, or a mirror of it, and try again.
