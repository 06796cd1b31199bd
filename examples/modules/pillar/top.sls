base:
  '*': [ponds]
