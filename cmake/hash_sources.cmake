# cmake -DLIST=<file> -DSETTINGS=<text> -DOUTPUT=<file.cpp> -P hash_sources.cmake
file(STRINGS ${LIST} sources ENCODING UTF-8)
set(hashes "${SETTINGS}")
foreach(source IN LISTS sources)
  file(SHA1 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA1 hash "${hashes}")
file(WRITE ${OUTPUT} "namespace dx { extern const char *const kCompilerHash = \"${hash}\"; }\n")
