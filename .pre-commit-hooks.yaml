- id: inbounds
  name: inbounds check
  description: Check that the labels fit the model's head
  entry: inbounds check
  language: python
  pass_filenames: false
  always_run: true
