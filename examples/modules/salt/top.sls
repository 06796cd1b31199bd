base:
  '*': [signs]
