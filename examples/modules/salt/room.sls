/:
  disk.status:
    - maximum: {{ pillar['fullest'] }}
