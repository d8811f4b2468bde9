from rocm_accept.tasks.program import main

main()
