package cublas

import "github.com/halogo/halogo/internal/native/libblas"

type lib = libblas.Lib

// forms lists a routine's entry points by kind.
func forms[F any](s, d, c, z F) [4]F { return [...]F{s, d, c, z} }

var (
	dotu  = forms((*lib).Sdot_v2_64, (*lib).Ddot_v2_64, (*lib).Cdotu_v2_64, (*lib).Zdotu_v2_64)
	dotc  = forms((*lib).Sdot_v2_64, (*lib).Ddot_v2_64, (*lib).Cdotc_v2_64, (*lib).Zdotc_v2_64)
	nrm2  = forms((*lib).Snrm2_v2_64, (*lib).Dnrm2_v2_64, (*lib).Scnrm2_v2_64, (*lib).Dznrm2_v2_64)
	asum  = forms((*lib).Sasum_v2_64, (*lib).Dasum_v2_64, (*lib).Scasum_v2_64, (*lib).Dzasum_v2_64)
	iamax = forms((*lib).Isamax_v2_64, (*lib).Idamax_v2_64, (*lib).Icamax_v2_64, (*lib).Izamax_v2_64)
	axpy  = forms((*lib).Saxpy_v2_64, (*lib).Daxpy_v2_64, (*lib).Caxpy_v2_64, (*lib).Zaxpy_v2_64)
	scal  = forms((*lib).Sscal_v2_64, (*lib).Dscal_v2_64, (*lib).Cscal_v2_64, (*lib).Zscal_v2_64)
	xcopy = forms((*lib).Scopy_v2_64, (*lib).Dcopy_v2_64, (*lib).Ccopy_v2_64, (*lib).Zcopy_v2_64)
	swap  = forms((*lib).Sswap_v2_64, (*lib).Dswap_v2_64, (*lib).Cswap_v2_64, (*lib).Zswap_v2_64)
	rot   = forms((*lib).Srot_v2_64, (*lib).Drot_v2_64, (*lib).Csrot_v2_64, (*lib).Zdrot_v2_64)

	gemv = forms((*lib).Sgemv_v2_64, (*lib).Dgemv_v2_64, (*lib).Cgemv_v2_64, (*lib).Zgemv_v2_64)
	gbmv = forms((*lib).Sgbmv_v2_64, (*lib).Dgbmv_v2_64, (*lib).Cgbmv_v2_64, (*lib).Zgbmv_v2_64)
	geru = forms((*lib).Sger_v2_64, (*lib).Dger_v2_64, (*lib).Cgeru_v2_64, (*lib).Zgeru_v2_64)
	symv = forms((*lib).Ssymv_v2_64, (*lib).Dsymv_v2_64, (*lib).Csymv_v2_64, (*lib).Zsymv_v2_64)
	hemv = forms((*lib).Ssymv_v2_64, (*lib).Dsymv_v2_64, (*lib).Chemv_v2_64, (*lib).Zhemv_v2_64)
	trsv = forms((*lib).Strsv_v2_64, (*lib).Dtrsv_v2_64, (*lib).Ctrsv_v2_64, (*lib).Ztrsv_v2_64)

	gemm         = forms((*lib).Sgemm_v2_64, (*lib).Dgemm_v2_64, (*lib).Cgemm_v2_64, (*lib).Zgemm_v2_64)
	gemmBatched  = forms((*lib).SgemmStridedBatched_64, (*lib).DgemmStridedBatched_64, (*lib).CgemmStridedBatched_64, (*lib).ZgemmStridedBatched_64)
	geam         = forms((*lib).Sgeam_64, (*lib).Dgeam_64, (*lib).Cgeam_64, (*lib).Zgeam_64)
	syrk         = forms((*lib).Ssyrk_v2_64, (*lib).Dsyrk_v2_64, (*lib).Csyrk_v2_64, (*lib).Zsyrk_v2_64)
	herk         = forms((*lib).Ssyrk_v2_64, (*lib).Dsyrk_v2_64, (*lib).Cherk_v2_64, (*lib).Zherk_v2_64)
	symm         = forms((*lib).Ssymm_v2_64, (*lib).Dsymm_v2_64, (*lib).Csymm_v2_64, (*lib).Zsymm_v2_64)
	hemm         = forms((*lib).Ssymm_v2_64, (*lib).Dsymm_v2_64, (*lib).Chemm_v2_64, (*lib).Zhemm_v2_64)
	trsm         = forms((*lib).Strsm_v2_64, (*lib).Dtrsm_v2_64, (*lib).Ctrsm_v2_64, (*lib).Ztrsm_v2_64)
	trsmBatched  = forms((*lib).StrsmBatched_64, (*lib).DtrsmBatched_64, (*lib).CtrsmBatched_64, (*lib).ZtrsmBatched_64)
	getrfBatched = forms((*lib).SgetrfBatched, (*lib).DgetrfBatched, (*lib).CgetrfBatched, (*lib).ZgetrfBatched)
)
