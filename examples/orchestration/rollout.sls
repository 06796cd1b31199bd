# Two orchestrations at once, each in a worker of its own and with a pillar of its own.
fill both:
  salt.parallel_runners:
    - runners:
        {% for name, level in [('east', 3), ('west', 1)] %}
        {{ name }}:
          - name: state.orch
          - kwarg:
              mods: pond
              pillar: {name: {{ name }}, level: {{ level }}}
        {% endfor %}

read a gauge:
  salt.function:
    - name: file.read
    - tgt: '*'
    - arg: [{{ opts.root_dir }}/ponds/east]
    - require: [fill both]
