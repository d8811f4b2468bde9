---
rocm_accept_lock_timeout: 600

rocm_accept_family: "{{ 'apt' if ansible_facts.os_family == 'Debian' else 'rpm' }}"
rocm_accept_system: >-
  {{ 'rhel' ~ ansible_facts.distribution_major_version if ansible_facts.os_family == 'RedHat'
     else 'debian' ~ ansible_facts.distribution_major_version if ansible_facts.distribution == 'Debian'
     else ansible_facts.distribution | lower ~ ansible_facts.distribution_version }}

# The lines of files/state.sh, as lists of fields, and the first value under each name.
rocm_accept_lines: "{{ rocm_accept_seen.stdout_lines | map('split', '\t') | selectattr(1, 'defined') }}"
rocm_accept_state: "{{ dict(rocm_accept_lines | map('batch', 2) | map('first')) }}"
rocm_accept_packages: "{{ rocm_accept_lines | selectattr(0, 'eq', 'package') }}"
rocm_accept_sources: "{{ rocm_accept_lines | selectattr(0, 'eq', 'source') }}"

# 6.4 is any 6.4.x. The packages that are of the release asked for stay, and the others go.
rocm_accept_driver_pattern: "{{ rocm_accept_driver | regex_escape }}([.]|$)"
rocm_accept_driver_installed: "{{ rocm_accept_packages | selectattr(1, 'eq', 'driver') }}"
rocm_accept_driver_kept: "{{ rocm_accept_driver_installed | selectattr(3, 'match', rocm_accept_driver_pattern) }}"
rocm_accept_driver_gone: >-
  {{ rocm_accept_driver_installed | reject('in', rocm_accept_driver_kept) | map(attribute=2)
     if rocm_accept_driver else [] }}
rocm_accept_driver_missing: >-
  {{ rocm_accept_driver not in ['', 'in-tree'] and not rocm_accept_driver_kept | selectattr(4, 'eq', 'ok') }}

rocm_accept_rocm_series: "{{ rocm_accept_rocm.split('.')[:2] | join('.') }}"
rocm_accept_rocm_pattern: "{{ rocm_accept_rocm | regex_escape }}([.]|$)"
rocm_accept_rocm_installed: "{{ rocm_accept_packages | selectattr(1, 'eq', 'rocm') }}"
rocm_accept_rocm_kept: "{{ rocm_accept_rocm_installed | selectattr(3, 'match', rocm_accept_rocm_pattern) }}"
rocm_accept_rocm_gone: >-
  {{ rocm_accept_rocm_installed | reject('in', rocm_accept_rocm_kept) | map(attribute=2) if rocm_accept_rocm else [] }}
rocm_accept_rocm_missing: >-
  {{ rocm_accept_rocm not in ['', 'distribution']
     and (not rocm_accept_rocm_kept or 'miopen' not in rocm_accept_state or 'unfinished' in rocm_accept_state) }}
rocm_accept_rocm_layout: "{{ rocm_accept_table.layouts[rocm_accept_table.rocm[rocm_accept_rocm_series].layout] }}"
rocm_accept_rocm_packages: >-
  {%- set names = [] -%}
  {%- for name in rocm_accept_rocm_layout.packages -%}
    {%- for target in rocm_accept_gfx | map('regex_replace', '^', '-') | list or [''] -%}
      {%- set _ = names.append(name | replace('{series}', rocm_accept_rocm_series) | replace('{gfx}', target)) -%}
    {%- endfor -%}
  {%- endfor -%}
  {{ names | unique }}

rocm_accept_rival_sources: >-
  {{ rocm_accept_sources | selectattr(1, 'in', rocm_accept_fetched) | map(attribute=2) | unique }}
