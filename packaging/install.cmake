# What `cmake --install` puts in place. make-deb adds the systemd unit for the .deb.
include(GNUInstallDirs)

install(TARGETS kfanin)

# The man page is made from the help of the very program that is installed.
install(CODE "
  execute_process(COMMAND \"${CMAKE_CURRENT_LIST_DIR}/man-page\" \"$<TARGET_FILE:kfanin>\"
                  OUTPUT_FILE \"${PROJECT_BINARY_DIR}/kfanin.1\" RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR \"Can't make the man page: \${status}\")
  endif()")
install(FILES ${PROJECT_BINARY_DIR}/kfanin.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

install(FILES packaging/completion.bash RENAME kfanin
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md README.pt-BR.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
