__include__: [dataset.yml]

model: RTDETR
epoches: 12
