{% set folder = opts.root_dir ~ '/ponds' %}

folder:
  file.directory:
    - name: {{ folder | json }}
    - makedirs: True

# Each pond takes a second to fill, and all of them together take a second.
{% for pond, level in pillar.ponds.items() %}
fill {{ pond }}:
  module.run:
    - test.sleep: [1]
    - creates: {{ (folder ~ '/' ~ pond) | json }}
    - parallel: True

gauge {{ pond }}:
  file.managed:
    - name: {{ (folder ~ '/' ~ pond) | json }}
    - contents: {{ pond }} is at level {{ level }}
    - parallel: True
    - require: [folder, fill {{ pond }}]
{% endfor %}

# A slot is worked out just before its state runs, so it can read what earlier states wrote.
summary:
  file.managed:
    - name: {{ (folder ~ '/summary') | json }}
    - contents: {{ ("__slot__:salt:file.read('" ~ folder ~ "/east')") | json }}
    - require:
      - file: gauge *
