a: &a {n: 0x1f, m: [1:30, -1.5e+3, ~, yes]}
b:
  <<: *a
  c: !!float 1
  d: |
    text
  e:
    - "q\n"
