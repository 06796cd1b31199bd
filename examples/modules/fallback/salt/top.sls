base:
  '*': [depth]
