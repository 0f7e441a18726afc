layers += {'prediction': ['coupling', 'expansion', 'pairs', 'readouts']}
foreach name : ['pairs', 'readouts']
  contracts += fs.copyfile(src / 'prediction' / name + '.pxd')
endforeach
