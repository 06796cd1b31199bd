ponds:
  north: 2
  east: 3
  south: 5
  west: 1
