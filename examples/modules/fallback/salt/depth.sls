depth:
  xml.value_present:
    - name: {{ pillar['file'] | json }}
    - xpath: .//depth
    - value: '40'
