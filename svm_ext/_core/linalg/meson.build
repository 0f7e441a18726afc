layers += {'linalg': ['cholesky', 'products']}
foreach name : ['cholesky', 'products']
  contracts += fs.copyfile(src / 'linalg' / name + '.pxd')
endforeach
