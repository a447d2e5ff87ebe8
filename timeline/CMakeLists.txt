# Each may use only those before it.
foreach(folder api catalog session observe persist handlers)
  add_subdirectory(${folder})
endforeach()
tl_layer(tl_timeline USES tl_handlers)
