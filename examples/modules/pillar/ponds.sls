ponds:
  east: {area: 120}
  west: {area: 80}
