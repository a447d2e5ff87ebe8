# cmake -DFILES=... -DOUTPUT=... -P EmbedPage.cmake writes the list of node/monitor/page.h as C.
set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")

foreach(file ${FILES})
  cmake_path(GET file FILENAME name)
  cmake_path(GET file EXTENSION LAST_ONLY extension)
  string(MAKE_C_IDENTIFIER ${name} array)
  string(REPLACE index.html "" path /${name})
  file(READ ${file} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}};\n")
  string(APPEND list "{\"${path}\", \"${type${extension}}\", ${array}, sizeof ${array}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"node/monitor/page.h\"\n${arrays}"
                     "const struct tl_page_file tl_page_files[] = {\n${list}{0}};\n")
