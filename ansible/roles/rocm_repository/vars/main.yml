---
# All of these describe one component, rocm_repository_component: driver or rocm.
rocm_repository_is_driver: "{{ rocm_repository_component == 'driver' }}"
rocm_repository_asked: "{{ rocm_accept_driver if rocm_repository_is_driver else rocm_accept_rocm }}"
rocm_repository_series: "{{ rocm_repository_asked.split('.')[:2] | join('.') }}"
rocm_repository_row: >-
  {{ rocm_accept_table['drivers' if rocm_repository_is_driver else 'rocm'][rocm_repository_series] | default({}) }}
rocm_repository_layout: "{{ rocm_accept_table.layouts[rocm_repository_row.layout | default('amdgpu')] }}"
rocm_repository_packages: >-
  {{ rocm_repository_layout.packages if rocm_repository_is_driver else rocm_accept_rocm_packages }}

# A series means the patch release that is partly there already, otherwise its newest.
rocm_repository_kept: "{{ rocm_accept_driver_kept if rocm_repository_is_driver else rocm_accept_rocm_kept }}"
rocm_repository_release: >-
  {{ rocm_repository_asked if rocm_repository_asked != rocm_repository_series
     else rocm_repository_kept[0][3] if rocm_repository_kept
     else rocm_repository_row.newest | default(rocm_repository_series) }}
rocm_repository_numbers: "{{ (rocm_repository_release.split('.') + ['0'])[:3] | map('int') }}"
# A pattern for the number by which the driver's packages name their release: 60204, 30200100.
rocm_repository_stamp: >-
  {{ '%d%02d%02d' | format(*rocm_repository_numbers) ~ ('..' if rocm_repository_numbers[0] > 9 else '') }}

rocm_repository_suite: >-
  {{ rocm_repository_layout.suite | default('{suite}') | replace('{suite}',
       rocm_accept_table.systems[rocm_accept_system].suite | default(ansible_facts.distribution_release)) }}
rocm_repository_fields:
  release: "{{ rocm_repository_release | regex_replace('^([0-9]+[.][0-9]+)[.]0$', '\\1') }}"
  series: "{{ rocm_repository_series }}"
  suite: "{{ rocm_repository_suite }}"
  distro: "{{ rocm_accept_system | replace('.', '') }}"
  major: "{{ ansible_facts.distribution_major_version }}"
  el: "{{ ansible_facts.distribution_version if ansible_facts.distribution_major_version | int < 10 else ansible_facts.distribution_major_version }}"

rocm_repository_amd_key: "{{ rocm_accept_table['keys'][rocm_repository_layout.key] }}"
# The key's address, then the repositories'. The longest matching start decides which mirror serves each.
rocm_repository_resolved: >-
  {%- set resolved = [] -%}
  {%- for template in [rocm_repository_amd_key.url] + rocm_repository_layout[rocm_accept_family] | default([]) -%}
    {%- set address = namespace(text=template, mirrored=false) -%}
    {%- for name, value in rocm_repository_fields.items() -%}
      {%- set address.text = address.text | replace('{' ~ name ~ '}', value) -%}
    {%- endfor -%}
    {%- for start in rocm_accept_mirrors | sort(reverse=true, case_sensitive=true) -%}
      {%- if not address.mirrored and address.text.startswith(start) -%}
        {%- set address.text = rocm_accept_mirrors[start].rstrip('/') ~ address.text[start.rstrip('/') | length:] -%}
        {%- set address.mirrored = true -%}
      {%- endif -%}
    {%- endfor -%}
    {%- set _ = resolved.append({'url': address.text, 'mirrored': address.mirrored}) -%}
  {%- endfor -%}
  {{ resolved }}

rocm_repository_trial: /var/lib/rocm-accept/trial
rocm_repository_key_folder: "{{ '/etc/apt/keyrings' if rocm_accept_family == 'apt' else '/etc/pki/rpm-gpg' }}"
