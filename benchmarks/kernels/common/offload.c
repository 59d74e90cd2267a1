// Builds only with a compiler that can offload OpenACC.
int main(void)
{
    int status = 1;
#pragma acc parallel copy(status)
    status = 0;
    return status;
}
