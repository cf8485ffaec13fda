# Runs examples, and checks the figures that they print.

function(symgrad_check_example name expected)
  if(TARGET example_${name})
    add_test(NAME example.${name}
      COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/in_temporary_folder.sh $<TARGET_FILE:example_${name}>)
    set_tests_properties(example.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
  endif()
endfunction()

symgrad_check_example(wordnet "test accuracy: 0[.](7[2-9]|[89]).*embeddings/Adagrad")
symgrad_check_example(fashion_mnist "test accuracy: 0[.](8[7-9]|9)")
symgrad_check_example(gradients "y'' = 8[.]15485.*rows .7, 500000. get ..1[.]5, 1[.]5., .0[.]5, 0[.]5..")
symgrad_check_example(resume "resuming from.*step 1000  loss 0[.][012].*250/300.*differ between the two: 0\n")
