postmaster:
  alias.present:
    - target: {{ pillar['owner'] }}
