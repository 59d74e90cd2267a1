// A kernel's result may be read by way of code that only the host compiler understands.

int computed_goto(void)
{
    int result = 0;
    void *next = &&done;
#pragma hicuda kernel first tblock(1) thread(1)
    result = 1; // expect: result-without-copy
#pragma hicuda kernel_end
    goto *next;
    result = 2;
done:
    return result;
}

int assembly_goto(void)
{
    int result = 0;
#pragma hicuda kernel second tblock(1) thread(1)
    result = 1; // expect: result-without-copy
#pragma hicuda kernel_end
    __asm__ goto("jmp %l0" : : : : done);
    result = 2;
done:
    return result;
}
