{{ opts.root_dir }}/ponds/{{ pillar.name }}:
  file.managed:
    - contents: {{ pillar.name }} is at level {{ pillar.level }}
    - makedirs: True
