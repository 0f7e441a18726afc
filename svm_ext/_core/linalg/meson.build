layers += {'linalg': ['cholesky', 'conjugate_gradients', 'products']}
foreach name : ['cholesky', 'conjugate_gradients', 'products']
  contracts += fs.copyfile(src / 'linalg' / name + '.pxd')
endforeach
