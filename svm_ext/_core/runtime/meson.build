layers += {'runtime': ['memory_budget', 'progress', 'thread_pool']}
foreach name : ['buffer', 'costs', 'memory_budget', 'platform', 'progress', 'thread_pool']
  contracts += fs.copyfile(src / 'runtime' / name + '.pxd')
endforeach
