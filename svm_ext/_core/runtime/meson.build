layers += {'runtime': ['memory_budget', 'thread_pool']}
foreach name : ['buffer', 'costs', 'memory_budget', 'platform', 'thread_pool']
  contracts += fs.copyfile(src / 'runtime' / name + '.pxd')
endforeach
