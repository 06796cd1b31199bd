base:
  '*':
    - ponds
