{% for pond in salt['pond.list']() %}
{{ pond }}:
  pond.signed:
    - folder: {{ pillar['folder'] | json }}
{% endfor %}
